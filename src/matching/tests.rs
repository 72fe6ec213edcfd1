//! Tests of the matchers, on drawn faces.
