description: Three agents try one task in separate worktrees, and a fourth compares their work
inputs:
  task:
  tests: "true"
  a: ""
  b: ""
  c: ""
  judge: reviewer
steps:
  - id: attempts
    parallel:
      - id: a
        may_fail: true
        steps:
          - id: a-try
            agent: "{{trigger.payload.a}}"
            session_config: {worktree: true}
            prompt: "{{trigger.payload.task}}"
          - id: a-tests
            may_fail: true
            check: sh -c {{trigger.payload.tests}}
      - id: b
        may_fail: true
        steps:
          - id: b-try
            agent: "{{trigger.payload.b}}"
            session_config: {worktree: true}
            prompt: "{{trigger.payload.task}}"
          - id: b-tests
            may_fail: true
            check: sh -c {{trigger.payload.tests}}
      - id: c
        may_fail: true
        steps:
          - id: c-try
            agent: "{{trigger.payload.c}}"
            session_config: {worktree: true}
            prompt: "{{trigger.payload.task}}"
          - id: c-tests
            may_fail: true
            check: sh -c {{trigger.payload.tests}}
  - id: judge
    agent: "{{trigger.payload.judge}}"
    prompt: |
      Three agents tried this task, each on a git branch of its own:

      {{trigger.payload.task}}

      Read each branch with `git diff HEAD...BRANCH`, change nothing, and say which one to merge and why.

      Attempt a:
      {{steps.a-try.output}}
      Its tests, which passed unless they end with an exit status:
      {{steps.a-tests.output}}

      Attempt b:
      {{steps.b-try.output}}
      Its tests, which passed unless they end with an exit status:
      {{steps.b-tests.output}}

      Attempt c:
      {{steps.c-try.output}}
      Its tests, which passed unless they end with an exit status:
      {{steps.c-tests.output}}
