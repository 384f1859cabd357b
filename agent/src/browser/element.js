// Runs in the page with a node as `this`, and readies it for an action. It throws, in words for the model, if it cannot.
function prepare(action, text) {
  const element = this.nodeType === Node.ELEMENT_NODE ? this : this.parentElement;
  if (!element?.isConnected) throw "it is no longer on the page; read that again";
  const field = element.closest("label")?.control ?? element;
  if (action !== "hover" && action !== "scroll" && field.closest(":disabled:not(fieldset)")) throw "it is disabled";
  const announce = (changed) => {
    for (const kind of ["input", "change"]) changed.dispatchEvent(new Event(kind, { bubbles: true }));
    return "done";
  };

  const list = field.closest("select");
  if (list && (action === "type" || (action === "click" && element.localName === "option"))) {
    const options = [...list.options];
    const isMeant = (option) => option.label.trim() === text.trim() || option.value === text;
    const option = action === "click" ? element : options.find(isMeant);
    if (!option) throw `its choices are ${options.slice(0, 50).map((it) => JSON.stringify(it.label)).join(", ")}`;
    option.selected = !(list.multiple && option.selected);
    return announce(list);
  }

  if (action === "type") {
    // These take no keys that mean the same in every country. React sees only a value that is set past its own setter.
    if (["date", "time", "datetime-local", "month", "week", "color", "range"].includes(field.type)) {
      Object.getOwnPropertyDescriptor(Object.getPrototypeOf(field), "value").set.call(field, text);
      if (text && !field.value) throw `it did not take that; write a ${field.type} as HTML does, such as 2030-01-31`;
      return announce(field);
    }
    const takesText = field.isContentEditable || field.matches(":read-write");
    if (!takesText) throw "it takes no text";
    field.focus();
    if (field.select) field.select();
    else field.ownerDocument.getSelection().selectAllChildren(field);
    return "ready";
  }

  element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  if (action === "press") field.focus();
  if (action !== "click") return "ready";
  const range = element.ownerDocument.createRange();
  range.selectNode(this);
  const box = [...(this === element ? element : range).getClientRects()].find((it) => it.width && it.height);
  const top = box && element.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  if (top && !element.contains(top) && !top.contains(element) && top.closest("label")?.control !== field) {
    throw `it is covered by ${top.cloneNode().outerHTML.slice(0, 200)}`;
  }
  return "ready";
}
