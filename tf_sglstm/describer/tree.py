"""All that the describer has read about a few photos, as a tree of tokens.

Requests and their answers branch from a photo's tokens, and each token sees only those on
its own branch. So whatever two texts begin with is computed once, and many texts grow in one step.
"""

from collections.abc import Sequence

import numpy as np

from tf_sglstm.describer.model import Describer

HIDDEN = -1e9  # added to the attention score of a token on another branch
ROOT = 0


class TokenTree:
    """A node is a token, known by its number. Nodes are computed when their states are needed."""

    def __init__(self, describer: Describer) -> None:
        self.describer, self._config = describer, describer.config["text_config"]
        # LiteRT takes no empty cache, so the root stands for no token, and nothing sees it.
        self._branches: list[list[int]] = [[]]  # each node's ancestors and itself
        self._children: dict[tuple[int, int], int] = {}  # by parent and token id
        self._waiting: list[np.ndarray] = []  # the embeddings of the nodes not yet computed
        self._states = [np.zeros(self._config["hidden_size"], np.float32)]
        self._next: dict[int, np.ndarray] = {}
        shape = self._config["num_key_value_heads"], 1, self._config["head_dim"]
        self._cache = {  # with room for more nodes than there are
            f"{name}_{block}": np.zeros(shape, np.float32)
            for block in range(self._config["num_hidden_layers"])
            for name in ("keys", "values")
        }

    def add(self, node: int, ids: Sequence[int]) -> int:
        """Returns the node that these tokens lead to from `node`."""
        for token in ids:
            if (node, token) not in self._children:
                embedding = self.describer.embed([token])
                self._children[node, token] = self.add_embeddings(node, embedding)
            node = self._children[node, token]
        return node

    def add_embeddings(self, node: int, embeddings: np.ndarray) -> int:
        """Like `add`, for a photo's tokens."""
        for embedding in embeddings:
            self._branches.append([*self._branches[node], len(self._branches)])
            self._waiting.append(embedding)
            node = len(self._branches) - 1
        return node

    def next_tokens(self, nodes: Sequence[int]) -> np.ndarray:
        """Returns [nodes, vocabulary]: the log-probability of each token after each node."""
        if new := [node for node in dict.fromkeys(nodes) if node not in self._next]:
            if self._waiting:
                self._compute()
            found = self.describer.log_probabilities(np.stack([self._states[n] for n in new]))
            self._next |= zip(new, found, strict=True)
        return np.stack([self._next[node] for node in nodes])

    def values_of(self, nodes: Sequence[int], blocks: Sequence[int]) -> np.ndarray:
        """Returns [nodes, width]: the attention values of computed nodes, block after block."""
        values = np.concatenate([self._cache[f"values_{block}"][:, nodes] for block in blocks])
        return values.transpose(1, 0, 2).reshape(len(nodes), -1)

    def _compute(self) -> None:
        """The Llama is given the waiting nodes, and only those earlier ones that they see."""
        config, first, end = self._config, len(self._states), len(self._branches)
        branches = self._branches[first:]
        mask = np.full((len(branches), end), HIDDEN, np.float32)
        for row, branch in zip(mask, branches, strict=True):
            row[branch] = 0
        seen = np.union1d(ROOT, np.flatnonzero(mask.max(0) == 0))
        groups, half = config["num_key_value_heads"], config["head_dim"] // 2
        positions = [len(branch) - 1 for branch in branches]
        angles = np.outer(positions, config["rope_theta"] ** -(np.arange(half) / half))
        cosines, sines = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
        earlier = seen[seen < first]
        found = self.describer.llama(
            embeddings=np.stack(self._waiting),
            cosines=np.hstack([cosines, cosines]),
            sines=np.hstack([-sines, sines]),
            mask=np.tile(mask[:, seen], [config["num_attention_heads"] // groups, 1]),
            ones=np.ones((groups, len(seen), 1), np.float32),
            **{name: cache.take(earlier, 1) for name, cache in self._cache.items()},
        )
        for name, cache in self._cache.items():
            if cache.shape[1] < end:
                self._cache[name] = np.pad(cache[:, :first], [(0, 0), (0, end), (0, 0)])
            self._cache[name][:, first:end] = found[name]
        self._states += list(np.asarray(found["states"]))
        self._waiting = []
