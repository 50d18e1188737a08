import typer

app = typer.Typer(help="Register, find and remove devices.")
