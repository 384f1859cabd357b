// A session's changes: commenting on them, and committing, merging or publishing them.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { PullRequest, Report } from "ws/types.js";

import { count } from "../format.js";
import { useActing, useLoaded, useOnce } from "../link/hooks.js";
import type { Located } from "../link/machines.js";
import { FormDialog, Problem, useDialog } from "../parts/dialog.js";
import { toast } from "../parts/toast.js";
import { Check, Empty, Field, WebLink, dotted } from "../parts/widgets.js";
import { go } from "../route.js";
import { useStored } from "../storage.js";
import { type Comment, ReviewFile, isOn } from "./review_file.js";

function standing(pull: PullRequest): string {
  const checks = pull.checks === "failed" ? `failed: ${pull.failed_checks.join(", ")}` : `checks ${pull.checks}`;
  return dotted(
    pull.state,
    pull.checks !== "none" && checks,
    pull.has_conflicts && "conflicts",
    pull.review?.replace("_", " "),
  );
}

export function Review({ machine, session }: Located): JSX.Element {
  const { api } = machine;
  const target = { session: session.id };
  const [all, setAll] = useState(false);
  const [comments, setComments] = useStored<Comment[]>(`comments:${machine.name}:${session.id}`, []);
  const [dialog, openDialog] = useDialog();
  const { isBusy, act } = useActing();
  const once = useOnce();
  const loaded = useLoaded(machine, () => api.review.get({ ...target, all }), [
    all,
    session.state,
    JSON.stringify(session.diff),
  ]);
  const review = loaded.value;
  if (review === undefined)
    return loaded.error === undefined ? <Empty>Loading…</Empty> : <Problem text={loaded.error} />;

  const finish = (report: Report) => {
    toast(report.text);
    loaded.reload();
  };
  const written = comments.filter((comment) => comment.text.trim() !== "");
  const sendComments = async () => {
    const parts = written.map(({ path, number, line, text }) => `${path}:${number}\n${line}\n${text}`);
    const text = ["Please address these comments on your changes.", ...parts].join("\n\n");
    await once(text, (options) => api.message.send({ ...target, text }, options));
    setComments([]);
    go(machine.addressOf(session.id));
  };
  const commit = () =>
    openDialog((close) => (
      <FormDialog
        title="Commit"
        verb="Commit"
        onClose={close}
        onSubmit={(field) => api.review.commit({ ...target, all, message: field("message") }).then(finish)}
      >
        <Field label="Commit message">
          <textarea name="message" rows={3} required autofocus defaultValue={session.name} />
        </Field>
      </FormDialog>
    ));
  const pull = session.pull_request;
  const merge = () =>
    openDialog((close) => (
      <FormDialog
        title="Merge?"
        verb="Merge"
        onClose={close}
        onSubmit={() => api.review.merge({ ...target, commit: review.commit }).then(finish)}
      >
        <p>
          This merges {pull?.state === "open" ? `pull request ${pull.number}` : review.branch} into {review.base}.
        </p>
      </FormDialog>
    ));
  const discard = async () => {
    const preview = await api.review.discard({ ...target, all, preview: true });
    openDialog((close) => (
      <FormDialog
        title="Discard?"
        verb="Discard"
        isDestructive
        onClose={close}
        onSubmit={() => api.review.discard({ ...target, all }).then(finish)}
      >
        <pre class="block">{preview.text}</pre>
      </FormDialog>
    ));
  };
  const publish = async () => {
    toast("Preparing the pull request…");
    const { plan, title, body } = await api.pullRequest.draft(target);
    const open = (field: (name: string) => string) =>
      api.pullRequest
        .open(title === null ? target : { ...target, title: field("title"), body: field("body") })
        .then((published) => {
          finish({
            text:
              published.url === null || published.text.includes(published.url)
                ? published.text
                : `${published.text} ${published.url}`,
          });
        });
    toast("");
    openDialog((close) => (
      <FormDialog title="Pull request" verb="Push" onClose={close} onSubmit={open}>
        <p>{plan}</p>
        {title !== null && (
          <>
            <Field label="Title">
              <input name="title" required defaultValue={title} />
            </Field>
            <Field label="Description">
              <textarea name="body" rows={8} defaultValue={body} />
            </Field>
          </>
        )}
      </FormDialog>
    ));
  };

  const isWorktree = review.kind === "worktree";
  // Comments that are not sent yet come first.
  const mayAct = machine.may("approve") && review.files.length > 0 && written.length === 0;
  const isShown = (comment: Comment) =>
    review.files.some((file) => file.lines.some((line) => isOn(comment, file.path, line)));
  return (
    <div class="review">
      <div class="scrolls">
        <div class="column broad stack">
          <div class="buttons">
            <p class="grow muted">
              {dotted(
                count(review.files.length, "file"),
                isWorktree && `${review.branch ?? ""} into ${review.base ?? "its base"}`,
              )}
            </p>
            {!isWorktree && <Check label="All that is uncommitted" checked={all} onChange={setAll} />}
          </div>
          {pull && (
            <p>
              <WebLink to={pull.url}>Pull request {pull.number}</WebLink> <span class="muted">{standing(pull)}</span>
            </p>
          )}
          {review.notes.map((note) => (
            <p class="small attention">{note}</p>
          ))}
          {review.files.length === 0 && <Empty>There are no changes.</Empty>}
          {review.files.map((file) => (
            <ReviewFile
              key={file.path}
              file={file}
              comments={comments}
              mayComment={machine.may("message")}
              onChange={setComments}
            />
          ))}
          {written
            .filter((comment) => !isShown(comment))
            .map((comment) => (
              <div class="card buttons">
                <p class="grow verbatim">
                  <span class="muted">On {`${comment.path}:${comment.number}`}, which has changed since:</span>{" "}
                  {comment.text}
                </p>
                <button onClick={() => setComments(comments.filter((other) => other !== comment))}>Remove</button>
              </div>
            ))}
        </div>
      </div>
      <div class="action-bar buttons">
        {written.length > 0 && (
          <button class="primary" disabled={isBusy} onClick={() => act(sendComments)}>
            Send {count(written.length, "comment")}
          </button>
        )}
        {mayAct && <button onClick={commit}>Commit</button>}
        {mayAct && isWorktree && <button onClick={merge}>Merge</button>}
        {mayAct && isWorktree && (
          <button disabled={isBusy} onClick={() => act(publish)}>
            Pull request
          </button>
        )}
        {mayAct && (
          <button class="quiet" disabled={isBusy} onClick={() => act(discard)}>
            Discard
          </button>
        )}
      </div>
      {dialog}
    </div>
  );
}
