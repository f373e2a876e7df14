<?xml version="1.0" encoding="UTF-8"?>
<act id="EX100">
  <cover><title>Tramping Huts Act 2030</title></cover>
  <body>
    <prov id="EX101">
      <label>1</label>
      <heading>Title</heading>
      <prov.body>
        <subprov>
          <label/>
          <para><text>This Act is the Tramping Huts Act 2030.</text></para>
        </subprov>
      </prov.body>
    </prov>
    <prov id="EX102">
      <label>2</label>
      <heading>Hut books</heading>
      <prov.body>
        <subprov>
          <label/>
          <para><text>Every hut must have a book in which visitors record their route.</text></para>
        </subprov>
      </prov.body>
    </prov>
    <prov id="EX103">
      <label>3</label>
      <heading>Length of stay</heading>
      <prov.body>
        <subprov>
          <label/>
          <para><text>No visitor may stay more than 3 nights in a row.</text></para>
        </subprov>
      </prov.body>
    </prov>
  </body>
</act>
