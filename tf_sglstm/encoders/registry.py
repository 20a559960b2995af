"""The encoders, by the name that --encoder takes. Each is imported only when it has to be built."""

from tf_sglstm.encoders.spec import EncoderSpec

ENCODERS: dict[str, str | EncoderSpec] = {
    "inception_v3": "tf_sglstm.encoders.keras_applications:INCEPTION_V3",
    "vgg16": "tf_sglstm.encoders.keras_applications:VGG16",
    "inception_v3_tv": "tf_sglstm.encoders.inception:SPEC",
    "vgg16_tv": "tf_sglstm.encoders.vgg:SPEC",
    "resnet50": "tf_sglstm.encoders.resnet:SPEC",
    "dinov2-small": "tf_sglstm.encoders.dinov2:SPEC",
    "siglip": "tf_sglstm.encoders.siglip:SPEC",
}
