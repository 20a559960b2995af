"""Where training runs: one device, several GPUs, or the workers that TF_CONFIG lists."""

import functools
from dataclasses import dataclass

import tensorflow as tf

from tf_sglstm.devices import names_a_cluster
from tf_sglstm.errors import InputError, first_line


@dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy
    worker: int = 0
    workers: int = 1

    @property
    def is_chief(self) -> bool:
        return self.worker == 0

    @property
    def local_replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync) // self.workers

    def total(self, value: float) -> float:
        """The sum of each worker's value. Every worker must call it, so it is also a barrier."""
        if self.workers == 1:
            return value
        each = self.strategy.run(lambda: tf.constant(value, tf.float64))
        return float(self.strategy.reduce("SUM", each, None)) / self.local_replicas

    def from_chief(self, value: float) -> float:
        return self.total(value if self.is_chief else 0.0)


@functools.cache
def find_cluster() -> Cluster:
    """Call it before any other use of TensorFlow: workers cannot join up later."""
    if names_a_cluster():
        try:
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            jobs = resolver.cluster_spec().as_dict()
            tasks = [(job, i) for job in ("chief", "worker") for i in range(len(jobs.get(job, [])))]
            worker = tasks.index((resolver.task_type, resolver.task_id))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"TF_CONFIG must be JSON with a cluster and one of its tasks: {first_line(error)}."
            ) from error
        return Cluster(tf.distribute.MultiWorkerMirroredStrategy(resolver), worker, len(tasks))
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return Cluster(tf.distribute.MirroredStrategy())
    return Cluster(tf.distribute.get_strategy())
