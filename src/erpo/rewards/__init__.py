"""The Probe Consensus Reward for trainers other than ours."""
