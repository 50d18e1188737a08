import typer

app = typer.Typer(help="Health gates of rollouts.")
