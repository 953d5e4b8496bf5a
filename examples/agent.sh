#!/bin/sh
# A stand-in for a coding agent. Iteration 1 works, iteration 2 takes a declared nap,
# iteration 3 hangs behind a spinner and leaks a server, and iteration 4 works again.
set -eu

work() {
  for step in "$@"; do
    echo "  agent: $step"
    sleep 0.4
  done
}

work "my prompt is: $(head -n 1)"
case $((${LOOPWARDEN_ITERATION:-1} % 4)) in
2)
  work "pushed; waiting 6s for CI, which is longer than the hang limit"
  loopwarden quiet 6s --reason "waiting for CI" >/dev/null
  sleep 6
  work "CI is green"
  ;;
3)
  work "starting a dev server" "asking the model"
  sleep 600 &
  seconds=0
  while :; do
    printf '  Thinking... (%ss, esc to interrupt)\n' "$seconds"
    seconds=$((seconds + 1))
    sleep 1
  done
  ;;
*) work "reading the code" "editing src/parser.rs" "tests pass" ;;
esac
