"""Long-term value, learned by SARSA(λ): for the default policy, and as the paper has it."""
