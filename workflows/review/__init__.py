"""The review desk: the queue, decisions, the policy and the team's figures."""
