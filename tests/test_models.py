import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import special

from tf_sglstm.data.pipeline import Batch
from tf_sglstm.layers.dropout import Dropout
from tf_sglstm.models.base import build_model
from tf_sglstm.models.settings import ModelSettings
from tf_sglstm.training.distribution import Cluster
from tf_sglstm.training.optimizer import Optimizer, learning_rate
from tf_sglstm.training.settings import TrainSettings
from tf_sglstm.training.step import Trainer

V, F, T, E, R, M = 11, 7, 3, 4, 5, 6
WORDS = np.array([[5, 6, 2, 0, 0], [7, 3, 8, 9, 2], [4, 2, 0, 0, 0]], np.int32)
PHOTO, GUIDE = (np.random.default_rng(0).normal(size=(3, width)).astype("f") for width in (F, T))
LSTM, GRU, SOFTMAX = (E + R + 1) * 4 * R + 3 * R, (E + R + 1) * 3 * R, V * E + V
MRNN = (R + 1) * M + (F + 1) * M + (M + 1) * E
ARCHITECTURES = [
    ({"model": "mlstm"}, LSTM + (F + E + R) * M + (M + 1) * E),
    ({"model": "sglstm"}, LSTM + (F + E + R + T) * M + (M + 1) * E),
    (
        {"model": "sglstm", "tied_softmax": False, "output_tanh": False},
        LSTM + (F + E + R + T + V) * M,
    ),
    ({"model": "mrnn"}, GRU + MRNN),
    ({"model": "mrnn", "rnn_type": "LSTM"}, LSTM + MRNN),
    ({"model": "mrnn", "num_rnn_layers": 2}, GRU + (2 * R + 1) * 3 * R + MRNN),
    ({"model": "mrnn", "multimodal_type": "init"}, GRU + (F + 1) * R + (R + 1) * E),
    ({"model": "nic"}, LSTM + (F + 1) * E + (R + 1) * E),
]


def make(**options):
    keras.utils.set_random_seed(0)
    return build_model(
        ModelSettings(emb_size=E, rnn_size=R, mm_size=M, init_scale=0.8, **options), V, F, T
    )


def text_losses(model, photo=PHOTO, guide=GUIDE):
    losses, texts = model.word_losses(WORDS, photo, guide, Dropout())
    return np.bincount(texts, losses)


@pytest.mark.parametrize("options, parameters", ARCHITECTURES)
def test_training_and_decoding_agree(options, parameters):
    model = make(**options)
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == parameters + SOFTMAX
    step, state, previous, total = model.bind_step(), model.start(PHOTO, GUIDE), [2, 2, 2], 0
    for words in WORDS.T:
        logits, state = step(tf.constant(previous), state)
        total -= special.log_softmax(logits, 1)[range(3), words] * (words > 0)
        previous = words
    np.testing.assert_allclose(text_losses(model), total, rtol=1e-4)
    assert not np.allclose(text_losses(model, photo=-PHOTO), total)


def test_only_the_sglstm_minds_the_guide():
    for name, minds in (("sglstm", True), ("mlstm", False)):
        model = make(model=name)
        assert np.allclose(text_losses(model), text_losses(model, guide=-GUIDE)) != minds


def test_mrnn_follows_its_equations():
    model, h = make(model="mrnn"), np.float32(np.random.default_rng(1).normal(size=(3, R)))

    def dense(layer, x):
        return np.maximum(x @ layer.kernel.numpy() + layer.bias.numpy(), 0)

    ours = model.bind_output(Dropout())(model.start(PHOTO, GUIDE)[0], None, h)
    theirs = dense(model.W_m, dense(model.W_r, h) + dense(model.W_v, PHOTO))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_bfloat16_is_near_float32():
    full, half = (text_losses(make(model="sglstm", precision=p)) for p in ("float32", "bfloat16"))
    np.testing.assert_allclose(half, full, rtol=0.02)
    assert (half != full).any()


@pytest.mark.parametrize(
    "name, reference",
    [
        ("ori", keras.optimizers.SGD),
        ("ada", keras.optimizers.Adagrad),
        ("adam", keras.optimizers.Adam),
        ("rms", lambda **options: keras.optimizers.RMSprop(epsilon=1e-10, **options)),
    ],
)
def test_optimizers_equal_those_of_keras(name, reference):
    ours, theirs = tf.Variable(PHOTO), keras.Variable(PHOTO)
    optimizer = Optimizer([ours], TrainSettings(name, 0.1, max_grad_norm=2.0, l2=0.05))
    other, average = reference(learning_rate=0.1, global_clipnorm=2.0), PHOTO
    for step, scale in enumerate([0.1, 5.0, 1.0, 0.01]):
        gradient = tf.constant(PHOTO[::-1] * scale)
        optimizer.apply([gradient], tf.constant(step, tf.int64))
        other.apply([gradient + 2 * 0.05 * theirs], [theirs])
        average = average + 9 / (step + 10) * (theirs.numpy() - average)
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-4)
    np.testing.assert_allclose(optimizer.averages[0].numpy(), average, atol=1e-4)


def test_schedule_is_that_of_tf_mrnn():
    settings = TrainSettings(learning_rate=1.0)
    rates = [float(learning_rate(settings, step)) for step in (0, 300_000, 310_000, 325_000)]
    assert rates == pytest.approx([1, 1, 0.85, 0.85**2])
    tuned = dataclasses.replace(settings, pre_trained_model_path="model")
    assert float(learning_rate(tuned, 0)) == pytest.approx(0.2)


def test_the_cost_is_bits_a_real_word():
    model = make(model="mlstm", keep_prob_emb=1.0, keep_prob_rnn=1.0, keep_prob_mm=1.0)
    with tf.GradientTape() as tape:
        nats = tf.reduce_sum(model.word_losses(WORDS, PHOTO, GUIDE, Dropout())[0])
    bias = model.softmax.bias
    expected = bias.numpy() - tape.gradient(nats, bias).numpy() / (10 * np.log(2))
    settings = TrainSettings("ori", 1.0, max_grad_norm=1e9)
    trainer = Trainer(model, settings, Cluster(tf.distribute.get_strategy()))
    trainer.step(Batch(WORDS, PHOTO, GUIDE, np.ones(3, "f"), np.arange(3, dtype="i")), np.int64(0))
    np.testing.assert_allclose(bias.numpy(), expected, atol=1e-5)
    assert trainer.take_totals()[:2] == pytest.approx((float(nats), 10))
