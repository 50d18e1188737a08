import typer

app = typer.Typer(help="Send commands to devices.")
