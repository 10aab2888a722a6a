"""`droptrack forecast`: its commands, in the order in which they are used."""

from napari_droptrack.cli.forecast import predicting, scoring, training
from napari_droptrack.cli.options import command_group

app = command_group("Train and use forecasters of mixer simulations.")
app.command()(training.train)
app.command()(predicting.predict)
app.command()(predicting.watch)
app.command()(predicting.what_if)
app.command()(scoring.evaluate)
app.command()(scoring.compare)
app.command()(training.search)
