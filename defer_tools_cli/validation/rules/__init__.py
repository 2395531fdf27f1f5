"""Each rule stands beside its check. `registry` finds the rules, and lists the checks."""
