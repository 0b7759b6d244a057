"""Jobs: kinds of request that recur, learned from the operator's examples and corrections."""
