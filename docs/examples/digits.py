"""A convolutional net on the 8 × 8 digits, with softmax cross entropy and Adam."""

import numpy as np

from catlearn import R, datasets, lenses, losses, nn, optim, train

net = nn.reshape(R(64), 1, 8, 8)
net >>= nn.conv2d(net.cod, 16, 3, "relu", padding="same")
net >>= nn.max_pool(net.cod, 2)
net >>= nn.conv2d(net.cod, 32, 3, "relu", padding="same")
net >>= nn.max_pool(net.cod, 2)
net >>= nn.flatten(net.cod)
net >>= nn.dense(*net.cod.shape, 10)


def held_out_accuracy(seed=0):
    """Train on three quarters of the images, and score on the rest."""
    images, digits = datasets.digits()
    images = images.reshape(-1, 64) / 16
    test, training = np.split(np.random.default_rng(seed).permutation(len(images)), [450])
    run = train(
        net,
        images[training],
        digits[training],
        loss=losses.softmax_cross_entropy,
        optimizer=optim.adam(0.005),
        epochs=20,
        batch_size=32,
        seed=seed,
    )
    logits = lenses.vectorise(net, len(test)).implement(run.params, images[test])
    return np.mean(logits.argmax(1) == digits[test])


if __name__ == "__main__":
    print(f"Held-out accuracy on 450 images: {held_out_accuracy():.1%}")
