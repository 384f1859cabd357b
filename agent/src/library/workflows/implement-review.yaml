description: One agent implements and another reviews, until the tests pass
inputs:
  task:
  tests:
  implementer: ""
  reviewer: reviewer
steps:
  - id: implement
    agent: "{{trigger.payload.implementer}}"
    prompt: |
      {{trigger.payload.task}}

      Leave your changes uncommitted. They have to pass: {{trigger.payload.tests}}
  - id: rounds
    max: 5
    steps:
      - id: review
        agent: "{{trigger.payload.reviewer}}"
        new_session: true
        prompt: |
          Review the uncommitted changes in this project, and change nothing. List what is wrong or missing.
          They are meant to do this:

          {{trigger.payload.task}}
      - id: revise
        agent: "{{trigger.payload.implementer}}"
        prompt: |
          Address this review of your changes, where it is right:

          {{steps.review.output}}

          The last run of the tests, if there was one, printed:

          {{steps.tests.output}}
      - id: tests
        check: sh -c {{trigger.payload.tests}}
