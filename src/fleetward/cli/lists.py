import typer

app = typer.Typer(help="Named lists of device names.")
