name: LOST_COMMIT_REPLY
title: COMMIT lands, and its reply does not
story: >
  Someone triggers a correction of 10. The connection breaks just as PostgreSQL
  commits it, so all that the worker sees is an error.
safeguard: settlement
first-token: 41
workers:
  A: {key: fix-17, write: add 10}
moves:
  - run A to read: A takes its leases and reads
  - drop-commit-reply: The connection turns bad
  - run A to committed: A commits, and gets an error
  - run A: A releases its leases
  - retry A to read: A starts over, if it believes that it failed
  - run A: A's retry adds 10
explore: {switches: any}
