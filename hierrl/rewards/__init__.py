"""The one home of pricing: from what happens on a transition to what it pays."""
