// A request or a question, shown whole. It goes only when the server says that it is answered.

import type { JSX } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import type { Request, Verdict } from "ws/types.js";

import { visible } from "../format.js";
import { CallError } from "../link/connection.js";
import { useActing } from "../link/hooks.js";
import type { Located } from "../link/machines.js";
import { Hunks } from "../parts/diff.js";
import { Markdown } from "../parts/markdown.js";
import { toast } from "../parts/toast.js";
import { Check } from "../parts/widgets.js";
import { useStored } from "../storage.js";

/** A card that has just taken another's place must not get the tap that was meant for that one. */
const SETTLE_MS = 400;

interface AnswerProps {
  request: Request;
  isDisabled: boolean;
}

function Verdicts({ request, isDisabled, answer }: AnswerProps & { answer: (verdict: Verdict) => void }): JSX.Element {
  return (
    <>
      <div class="buttons">
        <button class="primary" disabled={isDisabled} onClick={() => answer("approve")}>
          Approve
        </button>
        {request.rule !== null && (
          <button disabled={isDisabled} onClick={() => answer("always")}>
            Always
          </button>
        )}
        <button disabled={isDisabled} onClick={() => answer("deny")}>
          Deny
        </button>
      </div>
      {request.rule !== null && (
        <p class="small muted">
          Always allows <code>{visible(request.rule)}</code> in this project.
        </p>
      )}
    </>
  );
}

function Choices(props: AnswerProps & { draftKey: string; reply: (text: string) => void }): JSX.Element {
  const { request, isDisabled, reply } = props;
  const [picked, setPicked] = useState<string[]>([]);
  const [words, setWords] = useStored(props.draftKey, "");
  const choices = request.choices ?? [];
  const written = words.trim() || choices.filter((choice) => picked.includes(choice)).join(", ");
  return (
    <>
      <div class="choices">
        {choices.map((choice, index) =>
          request.is_multiple_choice ? (
            <Check
              label={[choice, request.choice_notes[index]].filter(Boolean).join(": ")}
              checked={picked.includes(choice)}
              onChange={(isOn) => setPicked(isOn ? [...picked, choice] : picked.filter((other) => other !== choice))}
            />
          ) : (
            <button disabled={isDisabled} onClick={() => reply(choice)}>
              {choice}
              {request.choice_notes[index] && <span class="small muted">{request.choice_notes[index]}</span>}
            </button>
          ),
        )}
      </div>
      {!request.is_plan && (
        <form
          class="buttons"
          onSubmit={(event) => {
            event.preventDefault();
            reply(written);
          }}
        >
          <input
            class="grow"
            aria-label="Your answer"
            placeholder={choices.length > 0 ? "Or in your own words" : "Your answer"}
            value={words}
            onInput={(event) => setWords(event.currentTarget.value)}
          />
          <button disabled={isDisabled || written === ""}>Answer</button>
        </form>
      )}
    </>
  );
}

export function RequestCard({ machine, session, request }: Located & { request: Request }): JSX.Element {
  const { isBusy, act } = useActing();
  const [isNew, setNew] = useState(true);
  const heading = useId();
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);

  const draftKey = `answer:${machine.name}:${request.id}`;
  const settle = (send: () => Promise<string>) =>
    act(async () => {
      try {
        toast(await send());
        localStorage.removeItem(draftKey);
      } catch (error) {
        if (!(error instanceof CallError && error.kind === "not_found")) throw error;
        toast("That was already answered elsewhere.");
      }
    });
  const target = { request: request.id, session: session.id };
  const answer = (verdict: Verdict) =>
    settle(
      async () =>
        (await machine.api.request.answer({ ...target, verdict })).text ||
        (verdict === "deny" ? "Denied." : "Approved."),
    );
  const reply = (text: string) => settle(() => machine.api.request.reply({ ...target, text }).then(() => "Answered."));

  const isQuestion = request.choices !== null;
  const scope = isQuestion && !request.is_plan ? "message" : "approve";
  const isDisabled = isBusy || isNew || machine.connection.link.value === 0;
  const agent = session.agents.find((candidate) => candidate.id === request.agent)?.name ?? request.agent;
  const wish =
    isQuestion && !request.is_plan
      ? "asks"
      : `${request.urgency === "offer" ? "may need" : "asks"} to ${request.action}`;
  return (
    <div class={request.urgency === "offer" ? "request offer" : "request"} role="group" aria-labelledby={heading}>
      <p id={heading} class="wish">
        {agent} {visible(wish)}
      </p>
      {request.is_plan && <Markdown text={request.subject} />}
      {isQuestion && !request.is_plan && <p class="verbatim">{visible(request.subject)}</p>}
      {!isQuestion && request.subject !== "" && <pre class="block">{visible(request.subject)}</pre>}
      {request.diff && <Hunks diff={request.diff} />}
      {request.pushes.map((push) => (
        <p>{visible(push.description)}</p>
      ))}
      {!machine.may(scope) && <p class="small muted">This device can only look. Answering needs the {scope} scope.</p>}
      {machine.may(scope) && isQuestion && (
        <Choices request={request} isDisabled={isDisabled} draftKey={draftKey} reply={reply} />
      )}
      {machine.may(scope) && !isQuestion && <Verdicts request={request} isDisabled={isDisabled} answer={answer} />}
    </div>
  );
}

/** All in a session that waits for the person. */
export function Waiting({ machine, session }: Located): JSX.Element {
  return (
    <>
      {session.requests.map((request) => (
        <RequestCard key={request.id} machine={machine} session={session} request={request} />
      ))}
      {session.terminals
        .filter((terminal) => terminal.needs_person)
        .map((terminal) => (
          <div key={terminal.id} class="request">
            <p class="wish">A command is waiting for input</p>
            <pre class="block">{visible(terminal.command)}</pre>
            <div class="buttons">
              <a class="button primary" href={machine.addressOf(session.id, "terminals", terminal.id)}>
                Open its terminal
              </a>
            </div>
          </div>
        ))}
    </>
  );
}
