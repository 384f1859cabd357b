// The service worker: it shows and withdraws notifications, and keeps the page's own files for when the link is down.

declare const self: ServiceWorkerGlobalScope;

interface Push {
  tag: string;
  withdrawn?: boolean;
  title?: string;
  body?: string;
  session?: string;
  host?: string | null;
}

const CACHE = "page";
const FILES = ["/", "/app.js", "/app.css", "/icon-192.png"];

async function takePush(push: Push): Promise<void> {
  if (push.withdrawn) {
    for (const shown of await self.registration.getNotifications({ tag: push.tag })) shown.close();
    return;
  }
  const address = `/#/session/${encodeURIComponent(push.host ?? "~")}/${encodeURIComponent(push.session ?? "")}`;
  const options = { tag: push.tag, body: push.body ?? "", icon: "/icon-192.png", data: address };
  await self.registration.showNotification(push.title ?? "ws", options);
}

async function open(address: string): Promise<void> {
  const [window] = await self.clients.matchAll({ type: "window" });
  if (window === undefined) {
    await self.clients.openWindow(address);
    return;
  }
  await window.focus();
  await window.navigate(address);
}

/** The server's copy comes first, so that an upgrade of ws is one of the page too. */
async function freshOrKept(request: Request, path: string): Promise<Response> {
  const cache = await caches.open(CACHE);
  try {
    const response = await fetch(request);
    if (response.ok) await cache.put(path, response.clone());
    return response;
  } catch {
    return (await cache.match(path)) ?? Response.error();
  }
}

self.addEventListener("install", (event) => {
  void self.skipWaiting();
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(FILES)));
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (event.request.method === "GET" && FILES.includes(pathname))
    event.respondWith(freshOrKept(event.request, pathname));
});

self.addEventListener("push", (event) => {
  if (event.data) event.waitUntil(takePush(event.data.json() as Push));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data as string));
});

export type { Push };
