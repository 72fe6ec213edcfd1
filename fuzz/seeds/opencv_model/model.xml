<?xml version="1.0"?>
<opencv_storage>
<opencv_eigenfaces>
  <threshold>1.7976931348623157e+308</threshold>
  <num_components>2</num_components>
  <mean type_id="opencv-matrix">
    <rows>1</rows>
    <cols>4</cols>
    <dt>d</dt>
    <data>
      5. 2. 5. 2.</data></mean>
  <eigenvalues type_id="opencv-matrix">
    <rows>2</rows>
    <cols>1</cols>
    <dt>d</dt>
    <data>
      24. 0.</data></eigenvalues>
  <eigenvectors type_id="opencv-matrix">
    <rows>4</rows>
    <cols>2</cols>
    <dt>d</dt>
    <data>
      0.81649658092772603 0. 0. 0. 0.40824829046386302 0.
      -0.40824829046386302 0.</data></eigenvectors>
  <projections>
    <_ type_id="opencv-matrix">
      <rows>1</rows>
      <cols>2</cols>
      <dt>d</dt>
      <data>
        -4.8989794855663567 0.</data></_>
    <_ type_id="opencv-matrix">
      <rows>1</rows>
      <cols>2</cols>
      <dt>d</dt>
      <data>
        4.8989794855663567 0.</data></_></projections>
  <labels type_id="opencv-nd-matrix">
    <sizes>
      2</sizes>
    <dt>i</dt>
    <data>
      1 2</data></labels>
  <labelsInfo>
    <_>
      <label>1</label>
      <value>"one&apos;s"</value></_></labelsInfo></opencv_eigenfaces>
</opencv_storage>
