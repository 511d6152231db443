"""A task solved by QuantEcon and by the Storm model checker. Only their solving is timed."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from hierrl.rewards.task import Task

ERROR = 1e-8


def _rows(task: Task, leak: float = 0.0) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return P, R and the number of each legal pair. State S is where episodes end."""
    mdp = task.mdp
    pairs = np.flatnonzero(mdp.legal)
    onward = (1 - leak) * sparse.vstack([mdp.transition_matrix(pairs), [np.zeros(mdp.n_states)]])
    ending = 1 - onward @ np.ones(mdp.n_states)
    p = sparse.hstack([onward, (ending * (ending > 1e-14))[:, None]], format="csr")
    p.eliminate_zeros()
    r = mdp.per_pair(task.edge_reward).ravel()[pairs]
    return p.sorted_indices(), np.append(r, 0), np.append(pairs, mdp.legal.size)


def quantecon_model(task: Task) -> Any:
    from quantecon.markov import DiscreteDP

    p, r, pairs = _rows(task)
    return DiscreteDP(r, sparse.csr_matrix(p), task.gamma, *np.divmod(pairs, task.mdp.n_actions))


def quantecon(task: Task, patience: float) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the seconds and V of each method that finishes in about `patience` seconds."""
    model = quantecon_model(task)
    for method in ("modified_policy_iteration", "value_iteration", "policy_iteration"):
        model.solve(method, max_iter=1)
        began = time.perf_counter()
        model.solve(method, max_iter=3)
        most, began = int(3 * patience / (time.perf_counter() - began)) + 3, time.perf_counter()
        found = model.solve(method, epsilon=ERROR, max_iter=2 * most)
        if found.num_iter < 2 * most:
            yield time.perf_counter() - began, found.v[:-1]


def _storm_model(p: Any, r: np.ndarray, states: np.ndarray) -> Any:
    from stormpy import datastructures, models

    entries, n = p.tocoo(), p.shape[1]
    matrix = datastructures.SparseMatrixBuilder(0, 0, 0, False, True, 0)
    first_rows = np.flatnonzero(np.diff(states, prepend=-1))
    matrix.add_next_values(
        *(x.tolist() for x in (entries.row, entries.col, entries.data, first_rows))
    )
    labels = models.StateLabeling(n)
    for label, s in {"init": 0, "over": n - 1}.items():
        labels.add_label(label)
        labels.add_label_to_state(label, s)
    paid = {"": models.SparseRewardModel(optional_state_action_reward_vector=r.tolist())}
    return models.SparseMdp(models.SparseModelComponents(matrix.build(), labels, paid))


def storm(task: Task, method: str) -> tuple[float, np.ndarray]:
    """`discounted` is its own discounting. The other methods solve a reachability problem."""
    import stormpy

    gamma, offset, environment = task.gamma, 0.0, stormpy.Environment()
    solver = environment.solver().min_max
    solver = solver() if callable(solver) else solver
    if method == "discounted":
        (p, r, pairs), formula, precision = _rows(task), f"Rmax=? [Cdiscount={gamma}]", ERROR
    else:
        # The discount becomes a chance of ending, and all values are raised to make R >= 0.
        (p, r, pairs), formula = _rows(task, 1 - gamma), 'Rmax=? [F "over"]'
        offset, precision = max(-r.min(), 0) / (1 - gamma), ERROR * (1 - gamma)
        r[:-1] = np.maximum(r + offset * p[:, [-1]].toarray().ravel(), 0)[:-1]
        solver.method = getattr(stormpy.environments.MinMaxMethod, method.upper())
    solver.precision, solver.relative_termination_criterion = stormpy.Rational(precision), False
    model = _storm_model(p, r, pairs // task.mdp.n_actions)
    question = stormpy.parse_properties(formula)
    began = time.perf_counter()
    result = stormpy.model_checking(model, question[0], environment=environment)
    elapsed = time.perf_counter() - began
    values = (
        result.get_values()
        if hasattr(result, "get_values")
        else map(result.get_value, range(p.shape[1]))
    )
    return elapsed, np.array(list(map(float, values)))[:-1] - offset
