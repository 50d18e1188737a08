import typer

app = typer.Typer(help="The files that rollouts install.")
