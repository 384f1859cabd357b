// Web Push, which tells a device that an agent needs the person while the page is closed.

import type { Machine } from "./machines.js";

/** Safari has it only in a page that was added to the home screen. */
export const canPush = "serviceWorker" in navigator && "PushManager" in window;

async function manager(): Promise<PushManager> {
  return (await navigator.serviceWorker.ready).pushManager;
}

export async function turnPushOn({ api }: Machine): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("This browser does not allow notifications from ws. Its site settings can change that.");
  }
  const { key } = await api.push.getKey();
  // One that was made for another key cannot be used.
  await (await (await manager()).getSubscription())?.unsubscribe();
  const subscription = await (await manager()).subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const { p256dh = "", auth = "" } = subscription.toJSON().keys ?? {};
  await api.push.subscribe({ endpoint: subscription.endpoint, p256dh, auth });
}

export async function turnPushOff({ api }: Machine): Promise<void> {
  await api.push.unsubscribe();
  await (await (await manager()).getSubscription())?.unsubscribe();
}
