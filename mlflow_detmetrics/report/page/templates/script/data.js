// What Python has put in the page, with its columns unpacked.

import { byId } from "./dom.js";

export const NONE = -1;

/** The reverse of `packed` in packing.py. */
async function unpack(text) {
  const characters = atob(text);
  const compressed = new Uint8Array(characters.length);
  for (let at = 0; at < characters.length; at++) compressed[at] = characters.charCodeAt(at);
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const column = new Int32Array(planes.length / 4);
  for (let at = 0, size = column.length; at < size; at++) {
    let number = 0;
    for (let plane = 3; plane >= 0; plane--) number = (number << 8) | planes[plane * size + at];
    column[at] = (number >>> 1) ^ -(number & 1);
  }
  return column;
}

const unpackAll = (columns) =>
  Promise.all(
    Object.keys(columns).map(async (name) => {
      columns[name] = await unpack(columns[name]);
    }),
  );

export const data = JSON.parse(byId("data").textContent);
export const imageNames = data.images.names;

await Promise.all(
  [
    data.images.columns,
    data.fields,
    ...data.runs.flatMap((run) => [run.rows, run.claims, run.outlines]),
  ].map(unpackAll),
);
