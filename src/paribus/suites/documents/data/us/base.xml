<?xml version="1.0" encoding="UTF-8"?>
<statuteCompilation xmlns="http://schemas.gpo.gov/xml/uslm">
  <main>
    <section identifier="/us/sComp/999/1/s1">
      <num value="1">SEC. 1. </num>
      <heading>SHORT TITLE.</heading>
      <content>This Act may be cited as the “Seed Library Act”.</content>
    </section>
    <section identifier="/us/sComp/999/1/s2">
      <num value="2">SEC. 2. </num>
      <heading>GRANTS.</heading>
      <content>A grant to a seed library may not exceed $4,000 a year.</content>
    </section>
    <section identifier="/us/sComp/999/1/s3">
      <num value="3">SEC. 3. </num>
      <heading>REPORTS.</heading>
      <content>Each library shall report its germination rates every year.</content>
    </section>
  </main>
</statuteCompilation>
