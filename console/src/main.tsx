// In a layer, so that our own styles win whichever file loads last.
import "@mantine/core/styles.layer.css";
import "@mantine/notifications/styles.layer.css";
import "./styles.css";

import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queries } from "@/api/client";
import { App } from "@/shell/App";
import { RETURN_TO } from "./shell/SignIn";
import { cssVariables, theme } from "./theme";

const wanted = sessionStorage.getItem(RETURN_TO);
sessionStorage.removeItem(RETURN_TO);
if (wanted) history.replaceState(null, "", location.origin + wanted + location.hash);

createRoot(document.getElementById("root") as HTMLElement).render(
  <MantineProvider theme={theme} cssVariablesResolver={cssVariables} defaultColorScheme="auto">
    <QueryClientProvider client={queries}>
      <Notifications position="bottom-right" />
      <App />
    </QueryClientProvider>
  </MantineProvider>,
);
