<#
.SYNOPSIS
Installs or updates ws from a release, on Windows. Whatever is running goes on.

.PARAMETER From
The folder or URL that has SHA256SUMS and the archive. The default is the release that this script was published with,
or else the folder that it is in.

.PARAMETER Prefix
Where bin\ws.exe and the manual go. The default is %LOCALAPPDATA%\Programs\ws.

.PARAMETER KeepPath
Leaves your PATH as it is.
#>
param([string] $From, [string] $Prefix, [switch] $KeepPath)

# A block of its own, so that piping this script to Invoke-Expression leaves the person's preferences as they were.
& {
    $ErrorActionPreference = 'Stop'
    # Windows PowerShell downloads many times slower while it draws a progress bar.
    $ProgressPreference = 'SilentlyContinue'
    # packaging/finish fills this in with the address that a release is published at.
    $publishedAt = ''

    function Get-Platform {
        # A 32-bit PowerShell has the machine's own processor in the second variable.
        $processor = $env:PROCESSOR_ARCHITECTURE
        if ($env:PROCESSOR_ARCHITEW6432) { $processor = $env:PROCESSOR_ARCHITEW6432 }
        if (-not $processor) { throw 'This installer is for Windows. On Linux and macOS, run install.sh.' }
        # Windows 11 on Arm runs x86-64 programs.
        if ($processor -notin 'AMD64', 'ARM64') { throw "There is no release for Windows on $processor." }
        'x86_64-pc-windows-msvc'
    }

    function Copy-ReleaseFile([string] $Name, [string] $Folder) {
        $file = Join-Path $Folder $Name
        if ($From -match '^https?://') {
            $url = "$($From.TrimEnd('/'))/$Name"
            try { Invoke-WebRequest -UseBasicParsing -Uri $url -OutFile $file }
            catch { throw "The download of $url failed or was cut short. Nothing was changed. $($_.Exception.Message)" }
        } elseif (Test-Path -LiteralPath (Join-Path $From $Name)) {
            Copy-Item -LiteralPath (Join-Path $From $Name) -Destination $file
        } else {
            throw "There is no $Name in $From. Pass a release's folder or URL to -From."
        }
        $file
    }

    # SHA256SUMS is also the list of a release's files, so it tells the version.
    function Get-CheckedArchive([string] $Platform, [string] $Folder) {
        $pattern = "^([0-9a-f]{64}) [ *](ws-[0-9][0-9a-z.+-]*-$Platform\.zip)$"
        $listed = @(Select-String -LiteralPath (Copy-ReleaseFile 'SHA256SUMS' $Folder) -Pattern $pattern)
        if ($listed.Count -eq 0) { throw "SHA256SUMS in $From lists no archive for $Platform." }
        if ($listed.Count -gt 1) { throw "SHA256SUMS in $From lists more than one archive for $Platform." }
        $expected = $listed[0].Matches[0].Groups[1].Value
        $name = $listed[0].Matches[0].Groups[2].Value
        $archive = Copy-ReleaseFile $name $Folder
        if ((Get-FileHash -LiteralPath $archive -Algorithm SHA256).Hash -ne $expected) {
            throw "$name does not match its checksum, so it is damaged or incomplete. Nothing was changed."
        }
        $archive
    }

    # Windows lets a running program be renamed, but not replaced or deleted. A later update deletes what is set aside.
    function Install-Program([string] $Source, [string] $Program) {
        $draft = "$Program.new"
        $aside = "$Program.$([guid]::NewGuid()).old"
        Copy-Item -LiteralPath $Source -Destination $draft -Force
        if (Test-Path -LiteralPath $Program) { [IO.File]::Move($Program, $aside) }
        try { [IO.File]::Move($draft, $Program) }
        catch {
            if (Test-Path -LiteralPath $aside) { [IO.File]::Move($aside, $Program) }
            throw
        }
        Get-ChildItem -LiteralPath (Split-Path $Program) -Filter 'ws.exe.*.old' |
            Remove-Item -Force -ErrorAction SilentlyContinue
    }

    function Install-Manual([string] $Source, [string] $Manual) {
        if (Test-Path -LiteralPath $Manual) { Remove-Item -LiteralPath $Manual -Recurse -Force }
        $null = [IO.Directory]::CreateDirectory((Split-Path $Manual))
        Copy-Item -LiteralPath $Source -Destination $Manual -Recurse
    }

    # Through the registry, since [Environment] would write entries such as %USERPROFILE%\bin back expanded.
    function Add-PathEntry([string] $Folder) {
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $entries = @($key.GetValue('Path', '', 'DoNotExpandEnvironmentNames') -split ';' | Where-Object { $_ })
        if ($Folder -in $entries) { return }
        $key.SetValue('Path', (($entries + $Folder) -join ';'), 'ExpandString')
        # Any change through [Environment] tells Explorer to read the variables again.
        [Environment]::SetEnvironmentVariable('WS_INSTALLING', [NullString]::Value, 'User')
        $env:Path += ";$Folder"
        "Added $Folder to your PATH. Windows that are already open do not have it."
    }

    $platform = Get-Platform
    if (-not $From) { $From = $publishedAt }
    if (-not $From) { $From = $PSScriptRoot }
    if (-not $From) { throw 'Say where the release is, with -From FOLDER or -From URL.' }
    if (-not $Prefix) { $Prefix = [IO.Path]::Combine($env:LOCALAPPDATA, 'Programs', 'ws') }
    $Prefix = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Prefix)
    $bin = Join-Path $Prefix 'bin'
    $program = Join-Path $bin 'ws.exe'
    $isUpdate = Test-Path -LiteralPath $program

    $scratch = Join-Path ([IO.Path]::GetTempPath()) "ws-install-$([guid]::NewGuid())"
    $null = [IO.Directory]::CreateDirectory($scratch)
    try {
        $archive = Get-CheckedArchive $platform $scratch
        Expand-Archive -LiteralPath $archive -DestinationPath $scratch
        $unpacked = $archive -replace '\.zip$'
        $fresh = [IO.Path]::Combine($unpacked, 'bin', 'ws.exe')
        $version = & $fresh --version
        if ($LASTEXITCODE -ne 0) { throw 'The new ws does not start here. Nothing was changed.' }
        $null = [IO.Directory]::CreateDirectory($bin)
        $manual = [IO.Path]::Combine('share', 'doc', 'ws')
        Install-Manual (Join-Path $unpacked $manual) (Join-Path $Prefix $manual)
        Install-Program $fresh $program
    } finally {
        Remove-Item -LiteralPath $scratch -Recurse -Force -ErrorAction SilentlyContinue
    }

    "Installed $version as $program"
    if (-not $KeepPath) { Add-PathEntry $bin }
    if ($isUpdate) {
        "Run 'ws server restart' to move a running server to this version. Terminals and turns go on."
    } else {
        "Run 'ws' in a project to start, or 'ws doctor' to check this machine."
    }
}
