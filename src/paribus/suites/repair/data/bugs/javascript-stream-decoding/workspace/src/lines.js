/** Yields the lines of a stream of UTF-8 buffers, without their line ends. */
async function* lines(chunks) {
  let pending = "";
  for await (const chunk of chunks) {
    const parts = (pending + chunk.toString("utf8")).split("\n");
    pending = parts.pop();
    for (const part of parts) yield part.replace(/\r$/, "");
  }
  if (pending) yield pending;
}

module.exports = { lines };
