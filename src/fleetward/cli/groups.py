import typer

app = typer.Typer(help="Static and dynamic groups of devices.")
