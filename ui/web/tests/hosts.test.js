import assert from "node:assert/strict";

import { story } from "./each.js";
import { WS, World, choose, field, follow, inspect, loses, press, say, sees, shell } from "./world.js";

/** Makes `far` the host `box` of `near`, behind a real sshd that ssh runs on its own pipes. */
async function connect(near, far) {
  const { root } = far;
  await far.sh("ssh-keygen -qt ed25519 -N '' -f ../host_key; ssh-keygen -qt ed25519 -N '' -f ../key");
  const server = `HostKey ${root}/host_key\nAuthorizedKeysFile ${root}/key.pub\nStrictModes no\nUsePAM no\nPermitUserRC no`;
  far.write("../sshd_config", `${server}\nSetEnv HOME=${root}/home WS_HOME=${root}/state SHELL=/bin/sh LANG=C.UTF-8\n`);
  const client = `IdentityFile ${root}/key\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile ${root}/known`;
  const proxy = `ProxyCommand /usr/sbin/sshd -i -f ${root}/sshd_config\nStrictHostKeyChecking accept-new`;
  far.write("../ssh_config", `Host *\n${client}\n${proxy}\n`);
  near.write("../bin/ssh", `#!/bin/sh\nexec /usr/bin/ssh -F ${root}/ssh_config "$@"\n`);
  await near.sh("chmod +x ../bin/ssh");
  near.env.PATH = `${near.root}/bin:${near.env.PATH}`;
  const hosts = `[hosts.box]\nws = '${WS}'\nfolder = '${far.project}'\n`;
  near.write("../state/config.toml", near.read("../state/config.toml") + hosts);
}

story("a host's sessions are in the one list, and are answered and started from it", {}, async (near) => {
  const far = await World.start(near.browser, { Tidy: [[shell("rm -r src")], [say("Tidied over there.")]] });
  try {
    await connect(near, far);
    await near.ws("run", "Say hello");
    await far.ws("new", "Tidy the far sources");
    const page = await near.open("desk");
    await sees(page.locator(".inbox"), "box · shop");
    await sees(page, "Say hello");
    await inspect(page, "hosts");
    await press(page, "Approve");
    await loses(page, "rm -r src");
    await follow(page, "Tidy the far sources");
    await sees(page.locator(".entries"), "Tidied over there.");
    assert.ok(far.read("src/cart.js") === "" && near.read("src/cart.js") !== "");

    await follow(page, "New task");
    await choose(page, "Machine", "box");
    await sees(page.locator("label", { hasText: "Project" }), "Project");
    await field(page, "Task").fill("Begin there");
    await press(page, "Start");
    await sees(page.locator(".entries"), "Done.");
    assert.equal((await far.json("ls")).length, 2);
    await page.close();
  } finally {
    await far.end();
  }
});
