import { Component, type ReactNode } from "react";
import { ErrorState } from "@/components/states";

/** Keeps the navigation alive when a page fails, as it does when its code is gone after an upgrade of the server. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    return this.state.error ? (
      <ErrorState error={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}
