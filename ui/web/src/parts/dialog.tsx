// Modal dialogs. The browser's own element keeps the focus inside, and gives it back.

import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { Icon } from "./icon.js";
import { messageOf } from "./toast.js";

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const element = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} aria-labelledby={heading} onClose={onClose}>
      <div class="dialog-head">
        <h2 id={heading}>{title}</h2>
        <button class="icon" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </div>
      {children}
    </dialog>
  );
}

interface FormProps extends DialogProps {
  /** The words on the button that acts. */
  verb: string;
  isDestructive?: boolean;
  /** The dialog closes once this has worked. Otherwise it shows the error, and keeps what was typed. */
  onSubmit: (field: (name: string) => string) => Promise<unknown>;
}

export function FormDialog({ title, verb, isDestructive, onClose, onSubmit, children }: FormProps): JSX.Element {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState("");
  const submit = async (form: HTMLFormElement) => {
    const fields = new FormData(form);
    setBusy(true);
    setError("");
    try {
      await onSubmit((name) => (fields.get(name) as string | null) ?? "");
      onClose();
    } catch (failure) {
      setError(messageOf(failure));
    }
    setBusy(false);
  };
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) void submit(event.currentTarget);
        }}
      >
        {children}
        <Problem text={error} />
        <div class="buttons end">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button class={isDestructive ? "danger" : "primary"} disabled={isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

/** Shows text of the server's, such as a report or a stored event. */
export function TextDialog({
  title,
  text,
  onClose,
}: {
  title: string;
  text: string;
  onClose: () => void;
}): JSX.Element {
  return (
    <Dialog title={title} onClose={onClose}>
      <pre class="block">{text}</pre>
    </Dialog>
  );
}

export function Problem({ text }: { text: string | null | undefined }): JSX.Element | null {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

/** Gives the dialog that is open, if any, and a way to open one that is told how to close. */
export function useDialog(): [JSX.Element | null, (make: (close: () => void) => JSX.Element) => void] {
  const [dialog, setDialog] = useState<JSX.Element | null>(null);
  const open = (make: (close: () => void) => JSX.Element) => {
    const made = make(() => setDialog((current) => (current === made ? null : current)));
    setDialog(made);
  };
  return [dialog, open];
}
