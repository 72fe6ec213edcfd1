%YAML 1.2
---
opencv_eigenfaces:
   threshold: 1.7976931348623157e+308
   num_components: 2
   mean: !!opencv-matrix
      rows: 1
      cols: 4
      dt: d
      data: [ 5., 2., 5., 2. ]
   eigenvalues: !!opencv-matrix
      rows: 2
      cols: 1
      dt: d
      data: [ 24., 0. ]
   eigenvectors: !!opencv-matrix
      rows: 4
      cols: 2
      dt: d
      data: [ 0.81649658092772603, 0., 0., 0., 0.40824829046386302, 0.,
          -0.40824829046386302, 0. ]
   projections:
      - !!opencv-matrix
         rows: 1
         cols: 2
         dt: d
         data: [ -4.8989794855663567, 0. ]
      - !!opencv-matrix
         rows: 1
         cols: 2
         dt: d
         data: [ 4.8989794855663567, 0. ]
   labels: !!opencv-nd-matrix
      sizes: [ 2 ]
      dt: i
      data: [ 1, 2 ]
   labelsInfo:
      -
         label: 1
         value: "one\'s"
