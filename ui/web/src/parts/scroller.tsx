// A scrolling box that follows its end until the person scrolls away, and holds its place when something is put above.

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { Icon } from "./icon.js";

const NEAR_PIXELS = 40;

interface Props {
  label: string;
  /** It changes when something is added at the start. */
  start?: string;
  children: ComponentChildren;
}

export function Scroller({ label, start, children }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const fromEnd = useRef(0);
  const lastTop = useRef(0);
  const isFollowing = useRef(true);
  const [isAway, setAway] = useState(false);

  const goToEnd = () => box.current?.scrollTo({ top: box.current.scrollHeight });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      if (isFollowing.current) goToEnd();
      else if (box.current) fromEnd.current = box.current.scrollHeight - box.current.scrollTop;
    });
    for (const element of [box.current, box.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (box.current && !isFollowing.current) box.current.scrollTop = box.current.scrollHeight - fromEnd.current;
  }, [start]);

  const onScroll = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) => {
    fromEnd.current = scrollHeight - scrollTop;
    // Only going up leaves the end. Content that has grown meanwhile does not.
    if (fromEnd.current - clientHeight < NEAR_PIXELS) isFollowing.current = true;
    else if (scrollTop < lastTop.current) isFollowing.current = false;
    lastTop.current = scrollTop;
    setAway(!isFollowing.current);
  };
  return (
    <div class="scroller">
      <div ref={box} role="region" aria-label={label} tabIndex={0} onScroll={(event) => onScroll(event.currentTarget)}>
        <div>{children}</div>
      </div>
      {isAway && (
        <button class="icon to-end" aria-label="Go to the end" onClick={goToEnd}>
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}
