"""DQN, A2C and PPO in JAX. Only `blocks` and `patches` can be imported without it."""
