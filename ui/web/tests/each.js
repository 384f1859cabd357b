// Declares tests that each get a world of their own, in one browser.

import { after, before, test } from "node:test";

import { SIZES, World, launchBrowser } from "./world.js";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

export function story(name, scripts, act) {
  test(name, async (context) => {
    const world = await World.start(browser, scripts);
    context.after(() => world.end());
    try {
      await act(world);
    } catch (error) {
      context.diagnostic(await world.textOfPages());
      throw error;
    }
  });
}

export function atEachSize(name, scripts, act) {
  for (const size of Object.keys(SIZES)) story(`${name} (${size})`, scripts, (world) => act(world, size));
}
