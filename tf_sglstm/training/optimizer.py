"""TF-mRNN's four optimizers, with clipping, L2 and averaging fused into one XLA update.

Keras's optimizers make a separate pass over memory for each arithmetic step, and XLA cannot
compile them inside a replica. Tests hold these rules to Keras's.
"""

from collections.abc import Sequence

import tensorflow as tf

from tf_sglstm.training.settings import TrainSettings

EPSILON = 1e-7
SLOT_STARTS = {"ori": (), "ada": (0.1,), "rms": (0.0,), "adam": (0.0, 0.0)}


def learning_rate(settings: TrainSettings, step: tf.Tensor) -> tf.Tensor:
    falls = tf.maximum(step - settings.lr_decay_keep, 0) // settings.lr_decay_iter
    scale = settings.fine_tune_factor if settings.pre_trained_model_path else 1.0
    return scale * settings.learning_rate * settings.lr_decay ** tf.cast(falls, tf.float32)


class Optimizer:
    def __init__(self, weights: Sequence[tf.Variable], settings: TrainSettings) -> None:
        self.weights, self.settings = weights, settings
        self.slots = [
            [tf.Variable(tf.fill(weight.shape, start)) for start in SLOT_STARTS[settings.optimizer]]
            for weight in weights
        ]
        self.averages = [tf.Variable(tf.identity(w)) for w in weights if settings.average_decay]
        self.apply = tf.function(self._apply, jit_compile=True, autograph=False)

    def _apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> tf.Tensor:
        """Updates the weights and returns the gradient's norm before clipping."""
        settings, t = self.settings, tf.cast(step + 1, tf.float32)
        if settings.l2:
            gradients = [
                g + 2 * settings.l2 * w for g, w in zip(gradients, self.weights, strict=True)
            ]
        norm = tf.sqrt(tf.add_n([tf.reduce_sum(tf.square(g)) for g in gradients]))
        clip = settings.max_grad_norm / tf.maximum(norm, settings.max_grad_norm)
        rate = learning_rate(settings, step)
        decay = tf.minimum(settings.average_decay, t / (t + 9))  # Forget the random start quickly.
        for index, (weight, gradient) in enumerate(zip(self.weights, gradients, strict=True)):
            updated = weight - rate * self._direction(gradient * clip, self.slots[index], t)
            weight.assign(updated)
            if self.averages:
                self.averages[index].assign_add((1 - decay) * (updated - self.averages[index]))
        return norm

    def _direction(self, g: tf.Tensor, slots: list[tf.Variable], t: tf.Tensor) -> tf.Tensor:
        match self.settings.optimizer:
            case "ada":
                return g * tf.math.rsqrt(slots[0].assign_add(g * g) + EPSILON)
            case "rms":  # with TensorFlow 0.x's epsilon
                return g * tf.math.rsqrt(slots[0].assign(0.9 * slots[0] + 0.1 * g * g) + 1e-10)
            case "adam":
                mean = slots[0].assign(0.9 * slots[0] + 0.1 * g)
                square = slots[1].assign(0.999 * slots[1] + 0.001 * g * g)
                return tf.sqrt(1 - 0.999**t) / (1 - 0.9**t) * mean / (tf.sqrt(square) + EPSILON)
        return g
