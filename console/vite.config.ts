import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  build: {
    outDir: "../src/fleetward/api/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    license: { fileName: "licenses.md" },
    // Dozens of tiny shared files would compress badly, and load one after another.
    rolldownOptions: {
      output: {
        codeSplitting: {
          groups: [
            { name: "yaml", test: /node_modules\/yaml\/|format\/yaml/, priority: 1 },
            { name: "shared", minShareCount: 2 },
          ],
        },
      },
    },
  },
  server: {
    host: "127.0.0.1",
    proxy: { "/api": { target: process.env.FLEETWARD_URL ?? "http://127.0.0.1:8080", ws: true } },
  },
});
