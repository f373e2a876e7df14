const { lines } = require("./lines");

/** Reads one JSON value from each line that is not blank. */
async function readRecords(chunks) {
  const records = [];
  let number = 0;
  for await (const line of lines(chunks)) {
    number += 1;
    if (!line.trim()) continue;
    try {
      records.push(JSON.parse(line));
    } catch (cause) {
      throw new Error(`line ${number} is not JSON`, { cause });
    }
  }
  return records;
}

module.exports = { readRecords };
