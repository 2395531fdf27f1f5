"""Each rule is defined beside its check. `registry` finds the rules, and lists the checks."""
