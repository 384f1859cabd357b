/** The built-in themes, which the build fills in. */
declare const THEME_NAMES: string[];

declare module "*.css";
