"""A variational autoencoder on hand-written digits. It writes vae.svg and vae-loss.svg."""

import numpy as np

from catlearn import Para, R, datasets, nn, ops, optim, train

CODE = 8
encoder = nn.dense(64, 64, "relu") >> nn.dense(64, 2 * CODE)
decoder = nn.dense(CODE, 64, "relu") >> nn.dense(64, 64)


def negative_elbo(image):
    both = encoder(image)
    mean, log_variance = both[:CODE], both[CODE:]
    logits = decoder(mean + ops.exp(log_variance / 2) * nn.noise(CODE)())
    surprise = (ops.softplus(logits) - image * logits).sum()
    return surprise + (mean**2 + ops.exp(log_variance) - log_variance - 1).sum() / 2


def main(epochs=30):
    vae, images = (
        Para.from_callable(negative_elbo, R(64)),
        datasets.digits()[0].reshape(-1, 64) / 16,
    )
    itself = Para.from_callable(lambda label, loss: loss, R(), params=R())
    options = {"loss": itself, "optimizer": optim.adamw(0.003), "batch_size": 32, "epochs": epochs}
    run = train(vae, images, np.zeros(len(images)), reduction="mean", **options)
    print(f"Negative ELBO of an image: {run.losses[0]:.1f} at first, {run.losses[-1]:.1f} at last.")
    vae.figure("3.3in").save("vae.svg")
    run.draw("vae-loss.svg")
    return run


if __name__ == "__main__":
    main()
