name: DUAL_WRITE
title: A crash between commit and call
story: >
  A job must mark an invoice as issued, and charge for it. The worker dies right
  after its commit, and is restarted.
safeguard: outbox
first-token: 41
workers:
  A: {job: invoicing, effect: "invoice:1042"}
moves:
  - run A to read: A takes its leases and reads
  - run A to committed: A commits
  - crash A
  - expire A
  - retry A: A restarts, and asks for the same tick
  - run relay: The relay delivers what is in the outbox
explore: {switches: any}
