format: 1
title: Searching contacts by structured name answers 500
principals:
  alice: {basic: {user: alice, password: "${fresh.alice}"}}
setup:
  - id: address_book
    as: alice
    request:
      method: MKCOL
      path: /alice/contacts/
      headers: {Content-Type: application/xml}
      body: |
        <mkcol xmlns="DAV:" xmlns:card="urn:ietf:params:xml:ns:carddav">
          <set><prop><resourcetype><collection/><card:addressbook/></resourcetype></prop></set>
        </mkcol>
  - id: contact
    as: alice
    request:
      method: PUT
      path: /alice/contacts/mara.vcf
      headers: {Content-Type: text/vcard}
      body: "BEGIN:VCARD\r\nVERSION:3.0\r\nUID:mara\r\nFN:Mara Okafor\r\nN:Okafor;Mara;;;\r\nEND:VCARD\r\n"
steps:
  - id: search
    as: alice
    request:
      method: REPORT
      path: /alice/contacts/
      headers: {Content-Type: application/xml}
      body: |
        <addressbook-query xmlns="urn:ietf:params:xml:ns:carddav" xmlns:dav="DAV:">
          <dav:prop><dav:getetag/></dav:prop>
          <filter><prop-filter name="N"><text-match>okafor</text-match></prop-filter></filter>
        </addressbook-query>
assertions:
  - {id: search_answers, observe: steps.search.status, equals: 207}
  - {id: contact_is_found, observe: "steps.search.text.contains('mara.vcf')", equals: true}
