import typer

app = typer.Typer(help="Roll updates out to devices.")
