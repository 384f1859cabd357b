//! The other agents of the ACP registry, of which `ws` knows only how to start and install them.
//!
//! The facts are from <https://github.com/agentclientprotocol/registry>. They are built in, so that opening the picker
//! calls nobody, and so that no download decides what is run.

use self::Source::{Npm, Page};

pub struct Listed {
    /// The registry's id for it.
    pub name: &'static str,
    pub title: &'static str,
    /// The command line that starts it for ACP. No word of it has a space.
    pub(super) acp: &'static str,
    pub(super) source: Source,
}

/// Where an agent comes from.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Npm(&'static str),
    /// Its makers say here how to install it.
    Page(&'static str),
}

const fn agent(name: &'static str, title: &'static str, acp: &'static str, source: Source) -> Listed {
    Listed { name, title, acp, source }
}

pub const REGISTRY: &[Listed] = &[
    agent("amp-acp", "Amp", "amp-acp", Page("https://github.com/tao12345666333/amp-acp")),
    agent("auggie", "Auggie CLI", "auggie --acp", Npm("@augmentcode/auggie")),
    agent("autohand", "Autohand Code", "autohand-acp", Npm("@autohandai/autohand-acp")),
    agent("cline", "Cline", "cline --acp", Npm("cline")),
    agent("codebuddy-code", "CodeBuddy Code", "codebuddy --acp", Npm("@tencent-ai/codebuddy-code")),
    agent(
        "cortex-code",
        "Cortex Code",
        "cortex acp serve",
        Page("https://docs.snowflake.com/en/user-guide/cortex-code/cortex-code"),
    ),
    agent("corust-agent", "Corust Agent", "corust-agent-acp", Page("https://corust.ai")),
    agent("cursor", "Cursor", "cursor-agent acp", Page("https://cursor.com/docs/cli/acp")),
    agent("deepagents", "DeepAgents", "deepagents-acp", Npm("deepagents-acp")),
    agent("devin", "Devin", "devin acp", Page("https://docs.devin.ai/cli")),
    agent("dimcode", "DimCode", "dimcode acp", Npm("dimcode")),
    agent("dirac", "Dirac", "dirac --acp", Npm("dirac-cli")),
    agent("factory-droid", "Factory Droid", "droid exec --output-format acp-daemon", Npm("droid")),
    agent("github-copilot-cli", "GitHub Copilot CLI", "copilot --acp", Npm("@github/copilot")),
    agent("glm-acp-agent", "GLM Agent", "glm-acp-agent", Npm("glm-acp-agent")),
    agent("goose", "goose", "goose acp", Page("https://block.github.io/goose")),
    agent("grok-build", "Grok Build", "grok agent stdio", Npm("@xai-official/grok")),
    agent("harn", "Harn", "harn serve acp", Page("https://github.com/burin-labs/harn")),
    agent("junie", "Junie", "junie --acp=true", Page("https://junie.jetbrains.com")),
    agent("kilo", "Kilo", "kilo acp", Npm("@kilocode/cli")),
    agent("kimi", "Kimi Code", "kimi acp", Npm("@moonshot-ai/kimi-code")),
    agent("minimax-code", "MiniMax Code", "mcode acp", Npm("@minimax-ai/code")),
    agent("mistral-vibe", "Mistral Vibe", "vibe-acp", Page("https://github.com/mistralai/mistral-vibe")),
    agent("nova", "Nova", "nova acp", Npm("@compass-ai/nova")),
    agent("pi-acp", "pi", "pi-acp", Npm("pi-acp")),
    agent("poolside", "Poolside", "pool acp", Page("https://github.com/poolsideai/pool")),
    agent("qoder", "Qoder CLI", "qodercli --acp", Npm("@qoder-ai/qodercli")),
    agent("qwen-code", "Qwen Code", "qwen --acp", Npm("@qwen-code/qwen-code")),
    agent("sigit", "siGit Code", "sigit", Npm("@smbcloud/sigit")),
    agent("stakpak", "Stakpak", "stakpak acp", Page("https://github.com/stakpak/agent")),
];

pub fn listed(name: &str) -> Option<&'static Listed> {
    REGISTRY.iter().find(|agent| agent.name == name)
}
