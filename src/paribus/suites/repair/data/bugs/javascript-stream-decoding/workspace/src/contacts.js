const { readRecords } = require("./records");

async function importContacts(chunks) {
  const records = await readRecords(chunks);
  return records.map(({ name }) => name.trim().normalize("NFC"));
}

module.exports = { importContacts };
