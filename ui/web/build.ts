// Makes `dist`, which the binary embeds. With WS_CHECK set, it only fails if `dist` is not what the source gives.

import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";

import { type Metafile, type Plugin, build } from "esbuild";

const THEMES = "../../themes";
/** This one takes its colours from a terminal. */
const TERMINAL_THEME = "terminal";

const themeNames = readdirSync(THEMES)
  .map((file) => basename(file, ".toml"))
  .filter((name) => name !== TERMINAL_THEME)
  .sort();

function themeRules(name: string): string {
  const text = readFileSync(`${THEMES}/${name}.toml`, "utf8");
  const colours = [...text.matchAll(/^(\w+) = "(#\w+)"/gm)].map(([, key = "", value = ""]) => `--${key}:${value};`);
  return `color-scheme:${text.includes('appearance = "light"') ? "light" : "dark"};${colours.join("")}`;
}

/** Gives the terminal's own themes as a stylesheet. */
const themes: Plugin = {
  name: "themes",
  setup(hooks) {
    hooks.onResolve({ filter: /^ws:themes$/ }, ({ path }) => ({ path, namespace: "themes" }));
    hooks.onLoad({ filter: /./, namespace: "themes" }, () => {
      const automatic = `:root{${themeRules("dark")}}@media(prefers-color-scheme:light){:root{${themeRules("light")}}}`;
      const chosen = themeNames.map((name) => `:root[data-theme="${name}"]{${themeRules(name)}}`);
      return { contents: automatic + chosen.join(""), loader: "css" };
    });
  },
};

/** The notice of each package that is in the bundle. */
function licences(metafile: Metafile): string {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(folders)].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    if (file === undefined) throw new Error(`${folder} has no licence`);
    return `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
  });
  return notices.join("\n----\n\n");
}

const built = await build({
  entryPoints: { app: "src/main.tsx", highlight: "src/highlight.ts", sw: "src/worker/main.ts" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["es2022", "safari16.4"],
  legalComments: "none",
  external: ["/highlight.js"],
  define: { THEME_NAMES: JSON.stringify(themeNames) },
  plugins: [themes],
  metafile: true,
  write: false,
});

const files = new Map(built.outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
files.set("licences.txt", Buffer.from(licences(built.metafile)));
for (const name of readdirSync("static")) files.set(name, readFileSync(`static/${name}`));

if (process.env.WS_CHECK === undefined) {
  rmSync("dist", { recursive: true, force: true });
  mkdirSync("dist");
  for (const [name, bytes] of files) writeFileSync(`dist/${name}`, bytes);
} else {
  const names = new Set([...files.keys(), ...readdirSync("dist")]);
  const isCurrent = (name: string) =>
    existsSync(`dist/${name}`) && files.get(name)?.equals(readFileSync(`dist/${name}`));
  const stale = [...names].filter((name) => !isCurrent(name));
  if (stale.length > 0) throw new Error(`stale in ui/web/dist: ${stale.join(", ")}; run \`npm run build\` there`);
}
