import typer

app = typer.Typer(help="See, acknowledge and clear alarms.")
