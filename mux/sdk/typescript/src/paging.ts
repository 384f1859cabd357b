// What the generated methods need: a way to call, and a way through a list's pages.

export interface CallOptions {
  /** A repeat with the same key has no second effect. */
  idempotencyKey?: string;
}

export type Call = (method: string, params: object, options?: CallOptions) => Promise<unknown>;

export async function* allItems<Item>(call: Call, method: string, params: object): AsyncGenerator<Item> {
  for (;;) {
    const page = (await call(method, params)) as { items: Item[]; next: string | null };
    yield* page.items;
    if (page.next === null) return;
    params = { ...params, after: page.next };
  }
}
