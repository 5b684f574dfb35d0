name: EFFECT_IN_WORK
title: A charge in the middle of the job
story: >
  Two replicas have the same invoicing tick. A gets as far as the charge and
  freezes, and B takes the tick over.
safeguard: effect-after-commit
first-token: 41
workers:
  A: {job: invoicing, key: 2026-07-31, effect: "invoice:1042"}
  B: {job: invoicing, key: 2026-07-31, effect: "invoice:1042"}
moves:
  - run A to read: A works out the invoice
  - freeze A
  - expire A
  - run B to read: B takes over, and works it out again
  - run B: B commits
  - run A: A resumes and commits
  - run relay: The relay delivers what is in the outbox
