"""The encoders, by the name that --encoder takes."""

from tf_sglstm.encoders import dinov2, keras_applications, resnet, siglip

ENCODERS = {
    "inception_v3": keras_applications.INCEPTION_V3,
    "vgg16": keras_applications.VGG16,
    "resnet50": resnet.SPEC,
    "dinov2-small": dinov2.SPEC,
    "siglip": siglip.SPEC,
}
