// The page's layout, and which screen each address shows.

import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";

import { type Machine, machines, needingPerson } from "./link/machines.js";
import { Problem } from "./parts/dialog.js";
import { Icon, type IconName } from "./parts/icon.js";
import { Toast, messageOf } from "./parts/toast.js";
import { Empty } from "./parts/widgets.js";
import { address, route } from "./route.js";
import { Frame, chosenMachine } from "./screens/frame.js";
import { Inbox, NewTask } from "./screens/home.js";
import { Providers } from "./screens/providers.js";
import { Away, Queue } from "./screens/queue.js";
import { Schedules } from "./screens/schedules.js";
import { SessionList } from "./screens/session_list.js";
import { Settings } from "./screens/settings.js";
import { Usage } from "./screens/usage.js";
import { Workflows } from "./screens/workflows.js";
import { SessionScreen } from "./session/session.js";

interface Destination {
  name: string;
  label: string;
  icon: IconName;
}

const FIRST: Destination[] = [
  { name: "queue", label: "Queue", icon: "queue" },
  { name: "away", label: "Away", icon: "away" },
];
const REST: Destination[] = [
  { name: "schedules", label: "Schedules", icon: "schedules" },
  { name: "workflows", label: "Workflows", icon: "workflows" },
  { name: "usage", label: "Usage", icon: "usage" },
  { name: "providers", label: "Providers", icon: "providers" },
  { name: "settings", label: "Settings", icon: "settings" },
];
const ON_PHONE: Destination[] = [
  { name: "", label: "Sessions", icon: "sessions" },
  ...FIRST,
  { name: "more", label: "More", icon: "more" },
];

function Links({ to, kind, label }: { to: Destination[]; kind: string; label: string }): JSX.Element {
  return (
    <nav class={kind} aria-label={label}>
      {to.map(({ name, label, icon }) => (
        <a href={address(name)} aria-current={(route.value[0] ?? "") === name ? "page" : undefined}>
          <Icon name={icon} />
          {label}
        </a>
      ))}
    </nav>
  );
}

function Brand(): JSX.Element {
  return (
    <>
      <a class="brand grow" href={address()}>
        ws
      </a>
      <a class="button" href={address("new")}>
        <Icon name="plus" />
        New task
      </a>
    </>
  );
}

/** On a phone this is the list of sessions. At a desk that is at the side, and this has only what waits. */
function Home(): JSX.Element {
  return (
    <>
      <div class="top ruled">
        <h1 class="home-title">Needs you</h1>
        <div class="phone-only line-of grow">
          <Brand />
        </div>
      </div>
      <div class="scrolls" role="region" aria-label="Needs you" tabIndex={0}>
        <div class="column stack home">
          <Inbox />
          <div class="all-calm">
            <Empty>No agent is asking for anything.</Empty>
          </div>
          <div class="phone-only">
            <SessionList />
          </div>
        </div>
      </div>
    </>
  );
}

function Screen({ here }: { here: Machine }): JSX.Element {
  const [error] = useErrorBoundary() as [unknown, () => void];
  const [screen, first, id = "", part = "chat", detail] = route.value;
  const named = (name: string | undefined) => machines.value.find((machine) => machine.name === name);
  const machine = named(chosenMachine.value) ?? here;
  if (error) {
    return (
      <Frame title="This screen has failed">
        <Problem text={messageOf(error)} />
      </Frame>
    );
  }
  switch (screen) {
    case "session": {
      const owner = named(first);
      if (owner) return <SessionScreen machine={owner} id={id} part={part} detail={detail} />;
      return (
        <Frame title="Session">
          <Empty>Looking for {first}…</Empty>
        </Frame>
      );
    }
    case "new":
      return <NewTask key={machine.name} machine={machine} />;
    case "queue":
      return <Queue key={machine.name} machine={machine} />;
    case "away":
      return <Away key={machine.name} machine={machine} />;
    case "schedules":
      return <Schedules key={machine.name} machine={machine} />;
    case "workflows":
      return <Workflows key={machine.name} machine={machine} name={first} />;
    case "usage":
      return <Usage key={machine.name} machine={machine} />;
    case "providers":
      return <Providers key={machine.name} machine={machine} />;
    case "settings":
      return <Settings machine={here} />;
    case "more":
      return (
        <Frame title="More" back={null}>
          <Links to={REST} kind="menu" label="More" />
        </Frame>
      );
    default:
      return <Home />;
  }
}

export function App({ here }: { here: Machine }): JSX.Element {
  const main = useRef<HTMLElement>(null);
  const place = route.value.slice(0, 3).join("/");
  const needing = needingPerson.value.length;
  useEffect(() => {
    document.title = needing > 0 ? `(${needing}) ws` : "ws";
    // Only an installed page has an icon to put it on.
    if ("setAppBadge" in navigator) navigator.setAppBadge(needing).catch(() => undefined);
  }, [needing]);
  // The keyboard and a screen reader go on from the new screen.
  useEffect(() => main.current?.focus(), [place]);

  const { link, trouble } = here.connection;
  return (
    <div class="app">
      <aside class="side" aria-label="Workspace">
        <div class="top">
          <Brand />
        </div>
        <SessionList />
        <Links to={[...FIRST, ...REST]} kind="side-links" label="Screens" />
      </aside>
      <main ref={main} tabIndex={-1}>
        <div role="status">
          {link.value === 0 && trouble.value !== null && <p class="banner attention">Reconnecting… {trouble.value}</p>}
        </div>
        <Screen key={place} here={here} />
        <Toast />
        {route.value[0] !== "session" && <Links to={ON_PHONE} kind="bottom-links" label="Main screens" />}
      </main>
    </div>
  );
}
